// Every result that the notebooks published, in their order and under their titles.
#import "results.typ": *

#let shown(name) = {
  let entry = entries.at(name)
  if entry.kind == "figure" {
    fig(name)
  } else if entry.kind == "table" {
    tab(name)
  } else if entry.kind == "claim" {
    par[*Verdict: #entry.verdict.* #result(name)]
  } else if entry.caption != "" {
    par[*#curled(entry.caption):* #result(name)]
  } else if entry.kind == "number" {
    par[*#name:* #result(name)]
  } else {
    par(result(name))
  }
}

// With `sources`, each notebook's part opens by saying whose replies it rests on.
#let every-result(sources: true) = {
  show figure.where(kind: table): set block(breakable: true)
  if contents.report == () [No notebook has published a result yet.]
  for section in contents.report {
    if section.title != contents.at("title", default: none) { heading(section.title) }
    if sources and section.sources != "" { par(emph(section.sources)) }
    for name in section.results { shown(name) }
    if section.left_out > 0 {
      par(emph[Statements that are left out, since this build has no value for them: #section.left_out.])
    }
  }
}
