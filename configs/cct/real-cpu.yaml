# FOLIO and ProofWriter with a small encoder, at a size that a laptop allows.
data_dir: data
problems:
  train: [folio/folio-train.jsonl, proofwriter/train.json]
  test:
    folio: folio/folio-validation.jsonl
    proofwriter: proofwriter/dev.json
    ar-lsat: ar-lsat/test.json
  train_size: 320
  test_size: 40
  pairs_per_pack: 4
model:
  name: cross-encoder/nli-MiniLM2-L6-H768
objectives: cct
train:
  epochs: 1
  warmup: 0.1
