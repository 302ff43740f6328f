# Table 2's job with a small model, on a sample of silver, for a laptop.
data_dir: data
data:
  rules: beliefbank/constraints_v2.json
  facts: beliefbank/calibration_facts.json
  test_facts: beliefbank/silver_facts.json
  train_on: t1
model: {name: HuggingFaceTB/SmolLM2-135M-Instruct}
prompts:
  train: [true-false, yes-no]
  also_evaluate: [yes-no, correct-incorrect, right-wrong]
objectives: super
packing: {factorise: true, sample_vacuous: true}
train: {epochs: 2, warmup: 0.1}
evaluation:
  unlabelled: 0  # As in the paper, only what has a fact is asked.
  subjects: 20
  facts_per_subject: 40
  held_out: 0
perplexity: {text: wikitext-2/test.txt, max_tokens: 2048}
correction: {methods: null}
