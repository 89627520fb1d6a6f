/-- Why a certificate is not accepted. A rule is named as in `specification.md`. -/
inductive Failure
  | refused (rule : String)
  | malformed (rule : String)
  | outOfScope (what : String)

/-- A computation that gives a result or a failure. -/
abbrev Check := Except Failure

/-- Fails by `rule` unless a part of the file has the form that it should. -/
def expect (isWellFormed : Bool) (rule : String) : Check Unit :=
  if isWellFormed then pure () else throw (.malformed rule)

/-- Refuses by `rule` unless the condition holds. -/
def insist (condition : Bool) (rule : String) : Check Unit :=
  if condition then pure () else throw (.refused rule)
