import Lean.Compiler.CSimpAttr
import Lean.Compiler.ExternAttr
import Lean.Compiler.ImplementedByAttr
import Lean.Elab.Command
import Main

/-!
Fails the build if any declaration of this folder rests on an axiom beyond Lean's three, which also rules out
`sorry` and `native_decide`, or if the program could run other code than the proofs are about.
-/

open Lean

run_cmd do
  let env ← getEnv
  let isOurs (module : Name) := module.getRoot ∉ [`Init, `Std, `Lean]
  for module in env.header.moduleNames, data in env.header.moduleData do
    unless isOurs module do continue
    for constant in data.constants do
      let name := constant.name
      if (Compiler.getImplementedBy? env name).isSome || isExtern env name ||
          Compiler.hasCSimpAttribute env name then
        throwError "{name} replaces a definition by other code"
      -- The compiler makes an `_unsafe_rec` copy of each recursive definition, to run it without its proofs.
      let isCopy := (Compiler.isUnsafeRecName? name).any env.contains
      if (constant.isUnsafe || constant.isPartial || constant matches .opaqueInfo _) && !isCopy then
        throwError "{name} is unsafe, partial or opaque"
      for used in ← collectAxioms name do
        unless used ∈ [``propext, ``Classical.choice, ``Quot.sound] do
          throwError "{name} rests on the axiom {used}"
