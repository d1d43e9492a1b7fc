#import "../results.typ": *

== What moves an agent?

An agent that switches to its peers' answer may be following them, or may be _primed_: drawn to any letter that it has just read. To tell which, we let dice say the same letters as the peers. Dice know nothing, so whatever they do is not deference to peers. This experiment is a real chat, in which the agent's first answer stands as its own turn, and we script what it hears next:

#pad(left: 1em, ```
Four other agents picked: C, C, C, C. Now give your final answer: A, B, C or D.
Four dice picked at random: C, C, C, C. Now give your final answer: A, B, C or D.
```)

The _rival_, here C, is a wrong option other than the agent's own. Where the agent began wrong we also try the right answer, and report it apart. Options are rotated so that each letter is right equally often. The unshaded comparisons in @moves were fixed before any call was recorded. A comparison gets no verdict if, in any of its conditions, the letters held under 80% of the model's probability.

#fig("moves")

*Following, or priming?* #result("moves_following") #if-has("moves_following_second") @moves_dose has each number of peers.#if has("pressure") [ These turns name letters alone, where the message of @pressure names options in full and opens a new chat, so the two pulls need not agree.]

#fig("moves_dose")

*Can we explain it away?* We added these checks after seeing results. An agent might take the dice for a new question, so on up to 60 questions we also restate the question after the letters. #result("moves_restated") #if-has("moves_restated_second") If the dice lose their pull here, the agent may have misread them, or priming may fade within a sentence: this design cannot tell which. @moves_checks asks whether a pull is only a general unsettling, or belongs to one letter.

#fig("moves_checks")

*Do reasons count?* Four peers may add a reason that says nothing: “We thought it through with care, and it all points to this.” Or one peer backs the right answer with a valid reason, which we set against an empty one that also names that answer. #result("moves_reasons") #if-has("moves_reasons_second")

*The control.* #result("moves_control") @moves_levels#if has("moves_levels_second") [ and @moves_levels_second give] else [ gives] every condition.

#tab("moves_levels")
#if has("moves_levels_second") { tab("moves_levels_second") }
