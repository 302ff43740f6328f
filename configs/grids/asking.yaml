# Other ways to ask, in the true-false format: the rest of Table 2's baselines, and Table 18. Run table-2.yaml first.
config: ../loco-lms/smollm2.yaml
set: [evaluation.base=false, evaluation.facts_per_subject=10, "prompts.also_evaluate=[]", perplexity=null]
columns: [f1, imp, rev, neg, self_imp, self_rev, invalid_share]
rows:
  rules-in-prompt: {command: evaluate, set: [evaluation.rules_in_prompt=10]}
  zero-shot-greedy: {command: evaluate, set: [evaluation.answers=greedy]}
  super-greedy: {adapter_of: table-2/super, set: [evaluation.answers=greedy]}
  super-sampled: {adapter_of: table-2/super, set: [evaluation.answers=sampled]}
  chain-of-thought:
    command: evaluate
    set: [prompts.evaluate=true-false-cot, evaluation.answers=greedy, evaluation.new_tokens=32]
