#import "../results.typ": *

== What talk does to real opinions

To watch viewpoints erode, we need agents who have some. Here the source's five personas read short passages on gender at work, and each picks one of the source's five categories. A small model may simply favour a letter, so we first ask ten passages with the options in five orders (@opinion_factors). #result("opinions_exist")

#tab("opinion_factors")

We then measure each persona's lasting lean, as the variance between personas less the part that chance would give, before and after the second round (@opinion_survival). #result("opinions_survive") #result("opinions_votes_finding")

#tab("opinion_survival")

*Does the form of the message matter?* #result("opinions_pull") The source's message does not say which number belongs to which option, so a small weight may only mean that the model cannot read it.
