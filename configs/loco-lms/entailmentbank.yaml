# EntailmentBank's 302 trees of depth 4 or less. `run` trains on four fifths of them, and tests on the rest.
data_dir: data
data:
  rules: entailmentbank/test.jsonl
  facts: entailmentbank/test.jsonl
  proof_depth: 4
  negatives: 1  # Every statement of a tree is true.
model: {name: HuggingFaceTB/SmolLM2-135M-Instruct}
prompts: {train: true-false}
objectives: [xent, imp, neg]
train: {epochs: 1, packs_per_step: 4, warmup: 0.1}
correction: {methods: null}
evaluation:
  unlabelled: 0  # As in the paper, only what has a fact is asked.
  held_out: 0
