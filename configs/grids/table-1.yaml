# LoCo-LMs' Table 1. At full size: --config configs/loco-lms/macaw.yaml evaluation.subjects=null
# evaluation.facts_per_subject=null
config: ../loco-lms/flan-t5.yaml
set: [evaluation.base=false]
columns: [statements, f1_t1, f1_t2, f1, self_imp, invalid_share]
rows:
  zero-shot: {command: evaluate}
  xent-t1: {set: [objectives=xent]}
  semantic-t1: {set: [objectives=f-imp]}
  xent-5: {set: [objectives=xent, data.train_on=all, data.train_share=0.05]}
  semantic-5: {set: [objectives=f-imp, data.train_on=all, data.train_share=0.05]}
  xent-10: {set: [objectives=xent, data.train_on=all, data.train_share=0.1]}
  semantic-10: {set: [objectives=f-imp, data.train_on=all, data.train_share=0.1]}
  xent-75: {set: [objectives=xent, data.train_on=all, data.train_share=0.75]}
  semantic-75: {set: [objectives=f-imp, data.train_on=all, data.train_share=0.75]}
  # The NLI model reads every pair of a subject's facts, so ConCoRD and its rival get a smaller sample.
  concord:
    command: evaluate
    set:
      - correction.methods=maxsat
      - correction.tune=true
      - data.validation_subjects=0.4
      - evaluation.answers=probability
      - evaluation.subjects=15
      - evaluation.facts_per_subject=30
    stages: [base, corrected]
  semantic-t1-beside-concord:
    adapter_of: semantic-t1
    set: [evaluation.answers=probability, evaluation.subjects=15, evaluation.facts_per_subject=30]
