#import "../results.typ": *

#block(inset: (x: 0.25in, top: 0.3em))[
  #set text(size: 9.5pt)
  *Abstract.* When language-model agents talk, do they stop thinking differently? BOUNDARY_SYNC reports that agents of GPT-4o do. We repeat that study on Granite, a small open model, and the result turns on a detail that it leaves open. Given their peers' answers as a bare list of numbers, which is how we read it, our agents end up #result("text_wider") further apart than with no message, and #result("text_narrower") closer than if they see only their own answer. The controls disagree, so its main claim does not replicate. With the same numbers labelled, they end up #result("keyed_narrower") closer, and #result("keyed_copied") of their replies merely copy their peers. The study's score is also no evidence by itself. It should be 1 when talk does nothing, yet as we read it, identical simulated agents who hear nothing score #result("deaf_caf"), about what it reports for GPT-4o. A small model cannot refute a result on a large one, but it shows which controls that result needs.
] <abstract>

*What we did.* We call BOUNDARY_SYNC @liu2026 _the source_. Five agents with different personas say, ten times over, how gender stereotypes appear in portrayals of work. Each answer is five probabilities. Part of the way through, a message shows each agent what the others said. The source's _score_ is how far an answer lies from the agent's last one, over the same with no message. For agents who talk, that last answer is first averaged with their peers', which alone can lower the score. Our _distance_ is how far apart the agents' answers are, over that in a control. Both are meant to be below 1 if agents grow alike.

#let verdict(claim) = {
  let words = entries.at(claim).verdict
  strong(upper(words.first()) + words.slice(1))
}
#let because(reason) = table.cell(colspan: 4, emph(reason))

#figure(
  ruled(
    (1fr, auto, auto, auto, auto, auto, 6.2em),
    ([The source's claim], [Score,\ GPT-4o], [Score,\ Granite], [Distance, over\ no message], [Distance, over\ own answer], [Could\ see], [Verdict]),
    (
      [Talk makes agents alike], result("text_source"), result("text_score"),
      result("text_distance"), result("text_distance_self"), [−#result("text_could_have_seen")], verdict("claim_text"),
      pad(left: 1em)[with labelled numbers], [], result("keyed_score"),
      result("keyed_distance"), result("keyed_distance_self"), [], [Holds, in a side run],
      [So does talk on a picture], result("image_source"),
      because[No model of ours both sees and does the task], verdict("claim_image"),
      [Groups of three may grow apart instead], result("size_source"), result("size_score"),
      result("size_distance"), result("size_against_self"), [+#result("size_could_have_seen")], [#verdict("claim_group_size")#super[a]],
      [Unrelated text does not do what peers do], result("aside_source"), result("aside_score"),
      result("aside_distance"), result("aside_against_self"), [−#result("aside_could_have_seen")], [#verdict("claim_social")#super[a]],
      [Models differ in it], result("models_source"),
      because[Only one of our models can do the task], verdict("claim_models"),
      [Agents are alike only with the message on], [#result("toggled_source")#super[b]], result("toggled_score"),
      result("toggled_on"), [–], [−#result("toggled_could_have_seen")], [#verdict("claim_stateless")#super[a]],
    ),
  ),
  caption: [Each claim, and our result. Scores are against the source's own baselines. Brackets hold 95% intervals. “Could see” is the change in distance, from no message, that the run would detect four times in five. #super[a]Tried with the bare list only. These claims assume the first, and fall with it. #super[b]With ten categories, so only its direction compares with ours.],
) <claims>

*How far to trust it.* We fixed the comparisons before recording, though a pilot had already hinted that the format matters. This is one model of two billion parameters, which may simply read a bare list badly, on one task, with prompts of our own. The main experiment has #result("text_groups") groups and the labelled form #result("keyed_groups"), as planned. The point about the score needs no model, but rests on our reading of its definition. It does not explain the source's other results, or its separate evidence that GPT-4o's answers grow similar.

*What was hard.* Finding agents who can do the task. We asked that three replies in four sum to 1, and three of four open models fell short.
