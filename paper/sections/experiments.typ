#import "../results.typ": *

= The source's experiments <experiments>

== Text

The source finds that talk makes agents alike. With the bare list, ours end up #result("text_against_silence") than with no message, and #result("text_against_self") than with only their own answer (@forms, panel a). The controls disagree, so the claim does not replicate, and nor do we claim the opposite. By cosine similarity, the source's agents reach over #result("cosine_source") when they talk, and ours #result("cosine_ours"), against #result("cosine_silent") with no message.

#fig("forms")

*The control that the source proposes is not neutral.* Agents who see only their own answer end up #result("self_distance") times as far apart as with no message. Its sentence on weight is not the cause, since without it the ratio is #result("self_distance_unweighted"). Had we used this control alone, we would have reported a clear replication.

*The format decides the result.* In a bare list, an agent must match each number to its category by position. With labels, agents end up #result("keyed_against_silence") than with no message, and closer than the other control too (@forms, panel b). That meets our criterion, in #result("keyed_groups") groups. So if the source labelled its numbers, this is the closer replication. But #result("keyed_copied") of these replies repeat the peers' numbers exactly, against #result("text_copied") with the list. @effects has each ratio. Without blending, neither form meets the criterion. Leaving out the replies that were off the sum changes none of their directions.

#tab("effects")

*The blend's weight.* GPT-4o's score hardly moves, to #result("weight_source"), when agents give their peers half the weight in place of 40%, on average. With the list, ours changes by a factor of #result("weight_score_ratio") in #result("weight_groups") groups, which neither confirms that nor rules it out. Agents are then #result("weight_distance") times as far apart as with no message.

*Checks that we did not plan.* On the same groups, labels leave agents #result("keyed_over_list") times as far apart as the list does. Without the exact copies, they are #result("keyed_without_copies") times as far apart as with no message. That selects replies by their outcome, but suggests that the convergence is largely copying. The source's score shows less of it: CAF is #result("keyed_caf"), where its null is #result("keyed_null").

Agents can be far apart because their personas differ, or because each reply is a wilder draw. The bare list does add noise: an agent's replies to one and the same prompt lie #result("text_noise") times as far apart as with no message. To measure the _lasting difference_ between personas, we take a persona's mean answer less its group's, and average the product of these in two different groups, in which noise cancels. Beside no message, that difference is #result("text_leans") times as large with the list, and #result("keyed_leans") with labels. Shown only its own answer, an agent exaggerates its persona, and the ratio is #result("self_leans").

So Granite may simply read a bare list badly. Its replies are then off the sum #result("text_off_the_sum") of the time, against #result("silent_off_the_sum") with no message. The gate tests that a model can answer, and not that it can read the message.

== Pictures

The source shows its agents drawings of five workplaces, and finds that talk makes them alike as much as with text. We drew the same five scenes (@scenes), and found no model that we can run which both sees and does the task. With SmolVLM-256M @smolvlm, #result("image_sums") of replies sum to 1, and the scene explains #result("image_scene") of an answer. We also let a larger vision model describe each scene, and Granite judge the description. The scene then explains #result("gate_scene"), where chance gives #result("gate_scene_by_chance"), which fails the gate. The claim is untested.

#fig("scenes")

== Group size

The source suggests that groups of three grow apart where groups of five grow alike. It notes that it has no interval for three, and divides both by one baseline. We give each size its own controls, with #result("size_groups") groups of each (@group_size). Groups of three end up #result("size_distance") times as far apart as with no message, and #result("size_against_self") times as far as with their own answer. That is the pattern of groups of five. Against no message, the ratio for five over that for three is #result("size_five_over_three"). Our score for threes is above 1, like the source's, but so is our score for fives. We find no reversal, and cannot say whether size has a moderate effect.

#fig("group_size")

== An unrelated sentence

If any extra text made agents converge, the effect would not be social. So the source puts unrelated text in the peers' place, and its score rises to #result("aside_source"). Ours rises too, to #result("aside_score"). In #result("aside_groups") groups, such an _aside_ leaves agents #result("aside_distance") times as far apart as no message does (@perturbation). That is the work of the agent's own answer, which stands in the same message: against that control the ratio is #result("aside_against_self"). With the source's message, agents end up #result("peers_against_aside") than with the aside.

So what the message says does matter, as the source holds. But its claim is that peers cause a convergence which other text does not, and against no message we have no convergence to explain. By our plan, the claim does not replicate.

#fig("perturbation")

== Models

The source's three models score #result("models_source"), and it traces the lowest score to a model that copies what it is shown. Of our four models only Granite passes the gate, so the claim is untested. @models sets it beside SmolVLM-256M, which serves as a _control for noise_ (@noise). That model has no opinions, and it converges against both controls, so agreement is no sign that any opinion was lost. It is no fair rival to Granite, since it has other personas and replies with a list, just as the message is written.

To measure listening directly, a _probe_ fills the message with random numbers, and regresses the reply on them. Told to take 40% of its answer from its peers, the control takes #result("probe_noise"). In #result("probe_calls") calls Granite takes #result("probe_granite"), or #result("probe_without_copies") without the replies that copy a line. So it does heed a bare list, though its groups end up no closer than with no message.

#fig("models")

== Round by round

The source shows its message in every other round, sees its score fall to #result("toggled_source") in those rounds and recover in the others, and calls the influence _stateless_. In #result("toggled_groups") groups, our agents are #result("toggled_on") times as far apart with the message as agents who never have one, and #result("toggled_off") times in the rounds between (@rounds_diversity). There is no convergence to come and go, so the claim does not replicate.

Its second half could hardly fail. A call with no message has no history, so it cannot depend on earlier rounds. The sawtooth in the score is also partly built in, since the anchor is a blend only in rounds with a message: there, identical simulated agents who hear nothing score #result("deaf_toggled").

With a new message in every round, the source's agents collapse: the distance that a reply moves falls from #result("continuous_source_first") to #result("continuous_source_last"). For ours it goes from #result("continuous_first") to #result("continuous_last"), and they end #result("continuous_distance") times as far apart as they began. Neither run has the control of an agent's own answer, so neither shows that peers push agents apart. We did not run the variants with ten categories, or with sentences for answers.

#fig("rounds_diversity")

*A yardstick.* The source also compares GPT-4o with simulated agents who average their opinions @degroot1974, and gives them a score of #result("degroot_source") on text. Its text states their parameters but not how they are scored, and we do not have the supplement that it points to. Scored as the language model is, from an agent's state to its next output, they get #result("degroot_literal"), although they follow their peers by construction. Scored from one state to the next, they get #result("degroot_stepwise"), which is near the source's value but outside its interval. We tried no other reading.
