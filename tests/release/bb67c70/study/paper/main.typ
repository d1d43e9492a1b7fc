#import "results.typ": *

#let title = contents.at("title", default: "When LLM agents talk to each other, do they stop thinking differently?")
#let authors = contents.at("authors", default: ()).join(", ")

// These sections repeat the source's experiments, or check our measures. All others tell the story.
#let appendix = ("02_image", "03_group_size", "04_perturbation", "05_per_round", "06_degroot", "07_models", "08_calibration")

#set document(title: title, date: none)
#set page(paper: "us-letter", margin: (x: 1.25in, y: 1in), numbering: "1")
#set text(font: "Libertinus Serif", size: 10.5pt, lang: "en")
#set par(justify: true, leading: 0.58em, spacing: 0.95em)
#set heading(numbering: "1.1")
#show heading: set block(above: 1.4em, below: 0.8em)
#show raw: set text(size: 8.2pt)
#show figure: set block(above: 1.3em, below: 1.3em)
#show figure.where(kind: table): set figure.caption(position: top)
#show figure.caption: caption => block(width: 100%, align(left, text(size: 9pt, caption)))
#show table: set text(size: 8.8pt, hyphenate: false)
#show table: set par(justify: false)

#align(center)[
  #block(width: 80%, par(justify: false, text(size: 17pt, weight: "bold", title)))
  #authors
]

#if has("mixed") { align(center, strong(result("mixed"))) }
#include "sections/abstract.typ"
#if has("overview") { fig("overview", placement: none) }
#include "sections/introduction.typ"
#include "sections/method.typ"

= Results

Each figure and table names where its values come from: _recorded_ calls of a model, _simulated_ agents, _imported_ logs, or the source's _published_ numbers. Brackets hold 95% intervals.

#for name in contents.sections.filter(name => name not in appendix) {
  include "sections/" + name + ".typ"
}

#include "sections/limitations.typ"

#[
  #set text(size: 9.5pt)
  #set par(justify: false)
  #bibliography("references.bib", title: "References", style: "association-for-computing-machinery")
]

#pagebreak()
#counter(heading).update(0)
#set heading(numbering: "A.1")
#show heading.where(level: 2): heading => place.flush() + heading
#include "sections/replication.typ"

#for name in contents.sections.filter(name => name in appendix) {
  include "sections/" + name + ".typ"
}
