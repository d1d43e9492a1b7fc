// As it stands, this prints whatever your notebooks publish, so it needs no edit when they change.
//
// To write a paper of your own, put your text in place of the last line, and bring in each result
// by the name that you published it under: #result("name"), #fig("name") or #tab("name").
#import "results.typ": *
#import "listing.typ": every-result
#import "style.typ": styled

#show: styled

#every-result()
