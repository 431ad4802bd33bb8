defaults: [paper_hate]
