# LoCo-LMs' Table 4: Table 1's models on the calibration facts, which they were tuned on. Run table-1.yaml first.
config: ../loco-lms/flan-t5.yaml
set: [data.test_facts=beliefbank/calibration_facts.json, evaluation.base=false]
columns: [statements, f1_t1, f1_t2, f1, self_imp, invalid_share]
rows:
  zero-shot: {command: evaluate}
  xent-t1: {adapter_of: table-1/xent-t1}
  semantic-t1: {adapter_of: table-1/semantic-t1}
  xent-5: {adapter_of: table-1/xent-5}
  semantic-5: {adapter_of: table-1/semantic-5}
  xent-10: {adapter_of: table-1/xent-10}
  semantic-10: {adapter_of: table-1/semantic-10}
  xent-75: {adapter_of: table-1/xent-75}
  semantic-75: {adapter_of: table-1/semantic-75}
  concord:
    command: evaluate
    set: [correction.methods=maxsat, evaluation.answers=probability, evaluation.facts_per_subject=30]
    stages: [base, corrected]
