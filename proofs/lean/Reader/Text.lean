import Lean.Data.Json.Printer
import Reader.Json

/-! From the text of a file to JSON. -/

/-- The keys in a JSON text, counted by their colons, and whether every number is written as an integer. -/
def scan (content : String) : Nat × Bool := Id.run do
  let mut (keys, isWhole, inString, isEscaped, afterDigit) := (0, true, false, false, false)
  for byte in content.toUTF8 do
    let c := Char.ofUInt8 byte
    if isEscaped then isEscaped := false
    else if c = '"' then inString := !inString
    else if inString then isEscaped := c = '\\'
    else if c = ':' then keys := keys + 1
    else if afterDigit && (c = '.' || c = 'e' || c = 'E') then isWhole := false
    afterDigit := c.isDigit
  return (keys, isWhole)

/-- Parses a text, but refuses what Lean's parser lets pass: a key that is given twice, and `1e0` for `1`. -/
def parse (content : String) : Check Lean.Json := do
  let (keys, isWhole) := scan content
  expect isWhole "json"
  let json ← orMalformed "json" (Lean.Json.parse content).toOption
  expect (keys = (scan json.compress).1) "repeated-key"
  return json
