# LoCo-LMs' Tables 14 to 16: models tuned on BeliefBank, on trees that they never saw. Run table-2.yaml first.
config: ../loco-lms/entailmentbank.yaml
set: [data.test_subjects=1, evaluation.base=false]
columns: [by_depth.1, by_depth.2, by_depth.3, by_depth.4, yes_share, neg]
rows:
  zero-shot: {command: evaluate}
  neg: {adapter_of: table-2/neg}
  f-imp: {adapter_of: table-2/f-imp}
  super: {adapter_of: table-2/super}
