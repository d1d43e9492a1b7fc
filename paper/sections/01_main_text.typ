#import "../results.typ": *

== Text

@table_one repeats the source's main experiment. Its CAF divides by a baseline called C1: a smaller group that never communicates. @source_statistics adds the tests that the source reports.

#tab("table_one")
#tab("source_statistics")

*CAF needs its null.* @caf_and_null divides instead by nosync at the same group size, for which the source publishes #result("caf_published"). #result("caf_reading") The null comes from replies that no message touched, so its distance from 1 is due to the score alone. It depends on the model, and ours says nothing of what GPT-4o's would be.

#fig("caf_and_null")

*What the controls say.* @arms follows the distance between agents. Against nosync: #result("finding_sync_nosync") Against self: #result("finding_sync_self") With an unblended own line: #result("finding_peers_self") The self arm has no peers in it at all. #result("self_anchoring") @replies counts the copies and failures behind these ratios.

#fig("arms")
#tab("replies")

*Robustness.* @robustness takes up the source's doubts about passages, personas, the weight and the divergence. #result("robustness_count") #result("weight_finding") #result("tvd_finding")

#fig("robustness")
