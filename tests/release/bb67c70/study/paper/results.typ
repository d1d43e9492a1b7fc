// The only way that a result enters the paper: from what the notebooks published.
// Everything read here is a string, so no name or reply is ever taken for markup.

#let contents = json("numbers/contents.json")
#let entries = contents.manifests.map(name => json("numbers/" + name + ".json")).sum()

#let has(name) = name in entries
#let curled(text) = text.replace(regex("(^| )'"), found => found.captures.at(0) + "‘").replace("'", "’")
#let result(name) = curled(entries.at(name).text)
#let if-has(name) = if has(name) { result(name) }

#let asks-questions = ("quiz", "opinion_factors", "remedies").any(has)

#let captioned(name) = {
  let entry = entries.at(name)
  [#curled(entry.caption) #text(fill: luma(35%))[(#entry.stamp)]]
}

// A figure carries its stamp inside the picture.
#let fig(name, placement: auto) = [
  #figure(image("../figures/" + name + ".pdf"), caption: curled(entries.at(name).caption), placement: placement)
  #label(name)
]

#let tab(name, columns: auto) = {
  let content = json("tables/" + name + ".json")
  let cells(row) = row.zip(content.wraps).map(((cell, wraps)) => if wraps { curled(cell) } else {
    cell.replace(regex(", (\d|−)"), found => ",\u{a0}" + found.captures.at(0))
  })
  let body = table(
    columns: if columns == auto { content.columns.len() } else { columns },
    align: (_, y) => left + if y == 0 { bottom } else { top },
    stroke: none,
    inset: (x: 4.5pt, y: 3.2pt),
    table.hline(stroke: 0.8pt),
    table.header(..content.columns.map(curled).map(strong)),
    table.hline(stroke: 0.4pt),
    ..content.rows.map(cells).flatten(),
    table.hline(stroke: 0.8pt),
  )
  [#figure(body, caption: captioned(name)) #label(name)]
}
