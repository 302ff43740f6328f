# LoCo-LMs' Table 2 at full size. It needs a GPU and the qlora extra, and has not been run at this size.
data_dir: data
data:
  rules: beliefbank/constraints_v2.json
  facts: beliefbank/calibration_facts.json
  test_facts: beliefbank/silver_facts.json
  train_on: t1
  validation_share: 0.1
model:
  name: meta-llama/Llama-2-7b-hf
  quantization: nf4
  probability: raw
prompts:
  train: [true-false, yes-no]
  also_evaluate: [yes-no, correct-incorrect, right-wrong]
objectives: super
packing: {statements: 64}  # The paper's step is 64 ground rules. Ours is two packs, each about one subject.
train:
  lora: {rank: 128, alpha: 16, dropout: 0.05}
  epochs: 5
  learning_rate: 3e-4
  schedule: constant
  warmup: 0
  gradient_checkpointing: true
evaluation:
  unlabelled: 0  # As in the paper, only what has a fact is asked.
  answers: greedy
perplexity: {text: wikitext-2/test.txt, window: 2048}
correction: {methods: null}
