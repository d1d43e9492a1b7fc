// The only way that a result enters the paper: from what the notebooks published.
// Everything read here is a string, so no name or reply is ever taken for markup.

#let contents = json("numbers/contents.json")
#let entries = contents.manifests.map(name => json("numbers/" + name + ".json")).sum(default: (:))

#let has(name) = name in entries
#let curled(text) = text.replace(regex("(^| )'"), found => found.captures.at(0) + "‘").replace("'", "’")
// An interval stays on one line.
#let unbroken(text) = text.replace(regex(", ([\\d+−])"), found => ",\u{a0}" + found.captures.at(0))
#let result(name) = unbroken(curled(entries.at(name).text))
#let if-has(name) = if has(name) { result(name) }

#let captioned(name) = {
  let entry = entries.at(name)
  [#curled(entry.caption) #text(fill: luma(35%))[(#entry.stamp)]]
}

// A figure carries its stamp inside the picture.
#let fig(name, placement: none) = [
  #figure(image("../figures/" + name + ".pdf"), caption: curled(entries.at(name).caption), placement: placement)
  #label(name)
]

#let ruled(columns, header, cells) = table(
  columns: columns,
  align: (_, y) => left + if y == 0 { bottom } else { top },
  stroke: none,
  inset: (x: 4.5pt, y: 3.2pt),
  table.hline(stroke: 0.8pt),
  table.header(..header.map(strong)),
  table.hline(stroke: 0.4pt),
  ..cells,
  table.hline(stroke: 0.8pt),
)

#let tab(name, columns: auto) = {
  let content = json("tables/" + name + ".json")
  let cells(row) = row.zip(content.wraps).map(((cell, wraps)) => if wraps { curled(cell) } else {
    unbroken(cell)
  })
  let widths = if columns == auto { content.columns.len() } else { columns }
  let body = ruled(widths, content.columns.map(curled), content.rows.map(cells).flatten())
  [#figure(body, caption: captioned(name)) #label(name)]
}
