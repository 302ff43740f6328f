# LoCo-LMs' Table 1. At full size: --config configs/loco-lms/macaw.yaml
config: ../loco-lms/flan-t5.yaml
set: [evaluation.base=false]
columns: [f1_t1, f1_t2, f1, self_imp]
rows:
  xent-t1: {set: [objectives=xent]}
  semantic-t1: {set: [objectives=f-imp]}
  xent-5: {set: [objectives=xent, data.train_on=all, data.train_share=0.05]}
  semantic-5: {set: [objectives=f-imp, data.train_on=all, data.train_share=0.05]}
  xent-10: {set: [objectives=xent, data.train_on=all, data.train_share=0.1]}
  semantic-10: {set: [objectives=f-imp, data.train_on=all, data.train_share=0.1]}
  xent-75: {set: [objectives=xent, data.train_on=all, data.train_share=0.75]}
  semantic-75: {set: [objectives=f-imp, data.train_on=all, data.train_share=0.75]}
  concord: {command: evaluate, set: [correction.methods=maxsat, evaluation.answers=probability], stages: [base, corrected]}
