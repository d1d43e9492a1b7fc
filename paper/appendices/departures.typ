#import "../results.typ": *

= Departures from the source <departing>

We could not find the source's code, prompts, logs or supplement, and have not asked its author for them. @departures lists what it leaves open, and what we changed.

#figure(
  ruled(
    (1fr, 1.25fr),
    ([The source], [Here]),
    (
      [Runs GPT-4o and two other served models, with 30 groups in most conditions], [Granite 3.3 2B in bfloat16, on two processor cores. There are 30 groups for text, 10 for its variations and for the runs round by round, and 15 for the rest],
      [Names five personas and their temperatures], [The same names and temperatures, with prompts of our own. We add that the numbers must add up to 1],
      [Quotes two phrases of the message, with “[vector]” for the numbers], [Three fixed lines, with two decimals. A bare list is our primary reading, and labels the secondary one],
      [Defines the anchor as the previous vector after any blending], [The blend in rounds with a message, and the previous reply in the others. Round 1 has none, and is not scored],
      [Divides most scores by one baseline, of three agents], [@claims does so too. Verdicts use controls of the same size],
      [Resamples its conditions independently], [A jackknife over groups, since our arms share their first rounds],
      [Uses Wikipedia text as the unrelated message], [One sentence of our own, after the agent's own line],
      [Uses ten categories round by round], [The five of the main experiment],
      [Also adds passages], [Planned, and not run for want of computing time],
      [Is silent on failed replies], [A reply of all zeros is asked for again, up to three times in all],
    ),
  ),
  caption: [Where we depart from the source, or had to decide.],
) <departures>

*The source's own numbers.* It prints enough for a reader to retrace most of its statistics, and #result("source_numbers_agree") agree with ours, allowing for rounding. @cal_source_differences has the others. The first three intervals there would follow from a baseline standard deviation of #result("source_sd_implied"), where #result("source_sd_printed") is printed. We have not seen its logs, so a difference may have an explanation that its text leaves out.

#tab("cal_source_differences")

#block(sticky: true)[*A whole call.* This is from the first group, with the activist as its persona:]

#block(inset: (left: 1em), breakable: false, {
  set par(justify: false)
  raw(entries.example_call.text, block: true)
})
