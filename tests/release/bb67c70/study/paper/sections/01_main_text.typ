#import "../results.typ": *

== The source's score needs its null

The source scores how far each reply moves from an _anchor_, and divides the score of agents who talk by that of agents who do not. It reads this Coupling Amplification Factor (CAF) below 1 as lost diversity, and publishes #result("caf_published") for GPT-4o. As we read its definition, the two scores have different kinds of anchor: an average of several replies for those who talk, and a single reply for the others. An average lies nearer to the next reply than a single one does, even if that reply ignores it.

We can measure this with no new call, by scoring agents who heard nothing as if they had talked (@caf_and_null). In our runs they score #result("caf_null"), and agents who talk score #result("caf"). So CAF has to be read against this null, and not against 1. This null depends on the model, and ours says nothing of what GPT-4o's would be, however close the numbers. The source also compares agents with each other, and no anchor can explain that evidence away. #result("cosine_finding")

#fig("caf_and_null", placement: none)

A fairer question is how alike agents become. #result("following_finding") But their message tells them to weight their peers, and a model may simply copy what it is shown. #if-has("copying_summary") #if-has("probe_control_finding")

#if has("noise_caveat") or has("open_text_summary") [#if-has("open_text_summary") #if-has("noise_caveat")]

#result("claims_tally") @claims has the evidence for each.
