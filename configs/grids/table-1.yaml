# LoCo-LMs' Table 1. At full size: --config configs/loco-lms/macaw.yaml
config: ../loco-lms/flan-t5.yaml
set: [evaluation.base=false]
columns: [f1_t1, f1_t2, f1, self_imp]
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
  concord:  # The NLI model reads every pair of a subject's facts, so this row has a smaller sample.
    command: evaluate
    set: [correction.methods=maxsat, evaluation.answers=probability, evaluation.facts_per_subject=20]
    stages: [base, corrected]
