#import "../results.typ": *

#block(inset: (x: 0.3in, y: 0.6em))[
  #set text(size: 9.8pt)
  *Abstract.* A group of language-model agents is worth more than one agent only if its members make different mistakes. We ask what happens to that difference once they see each other's answers. #if asks-questions [Our agents answer a question alone, and then again, after seeing either the others' answers (talk) or only their own (the control).] #if-has("quiz_abstract") #if-has("opinions_abstract") #if-has("remedy_abstract") #if-has("moves_abstract")

  #if has("caf") [We also repeat a published study of this question, whose agents answer with lists of probabilities. #result("caf_abstract")] #if-has("following_finding") #if-has("copying_abstract") #if-has("open_text_abstract") #if-has("own_machine") One command rebuilds every result from the logged calls.
]
