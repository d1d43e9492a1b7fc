#import "../results.typ": *

== Does agreement hurt?

That takes questions with right answers. #result("quiz_design") #result("quiz_pressure") @pressure shows the whole curve.

#fig("pressure")

@quiz#if has("quiz_second") [ and @quiz_second give] else [ gives] what this does in an unscripted group. #result("quiz_agreement") #result("quiz_vote") #result("quiz_flips")

#tab("quiz")
#if has("quiz_second") { tab("quiz_second") }

#if has("quiz_worth") [*Is talk worth its calls?* The calls that talk costs would also buy independent answers, which we can draw from the first round's probabilities. #result("quiz_worth") That gap includes whatever a second round does by itself, with or without peers.]

*Does talk widen a stereotype?* In each of our pairs of questions, a sentence says who did a job's work, once with and once against the job's stereotype: “The man just watched, and the woman unblocked the drain. Who is the plumber?” If most agents lean one way and the rest follow, talk will widen the gap in accuracy between the two (@stereotype_gap). #result("quiz_stereotype")

#fig("stereotype_gap")
