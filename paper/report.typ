// The paper of any build but the one that main.typ was written for: results, and no argument.
#import "results.typ": *
#import "listing.typ": every-result
#import "style.typ": styled

#show: styled
#show figure.where(kind: table): set block(breakable: true)

This report holds the results of one build, as its notebooks published them. Each notebook explains its design and its terms. Ranges are 95% intervals. #if-has("agents") #if-has("scope")

#if has("mixed") { strong(result("mixed")) }

#if has("claims") [
  = The claims of BOUNDARY_SYNC

  _The source_ is BOUNDARY_SYNC (Liu, 2026, arXiv:2607.01600). #result("claims_tally")

  #tab("claims", columns: (1.15fr, 3.7fr, 0.85fr))
]

#every-result(sources: false)
