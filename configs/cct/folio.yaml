# All of FOLIO with a small encoder, of which only the last layer is tuned.
# For the other arms, add objectives=vanilla, objectives=augmented or objectives=cct.
data_dir: data
problems:
  train: folio/folio-train.jsonl
  test: {folio: folio/folio-validation.jsonl}
  sentences_per_pair: all
  pairs_per_pack: 4
model:
  name: cross-encoder/nli-MiniLM2-L6-H768
objectives: {vanilla: 1, agree: 2}
train:
  lora:
    targets:
      - layer.5.attention.self.query
      - layer.5.attention.self.key
      - layer.5.attention.self.value
      - layer.5.attention.output.dense
      - layer.5.intermediate.dense
      - layer.5.output.dense
  epochs: 1
  learning_rate: 3e-3
  warmup: 0.1
