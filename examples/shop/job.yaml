# docs/start/tutorial.md walks through this job.
name: shop
data:
  rules: taxonomy.csv
  facts: facts.csv
model: {name: HuggingFaceTB/SmolLM2-135M-Instruct}
packing: {statements: 8}
train:
  epochs: 3
  packs_per_step: 4
  packs_per_batch: 4
  anchor: {text: anchor.txt, tokens: 64}
perplexity: {text: held-out.txt, max_tokens: 2048}
gate:
  min_f1: 0.85
  min_consistency: 0.9
  max_perplexity_rise: 0.1
