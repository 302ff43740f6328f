"""What the report calls each metric and baseline, and how it explains them."""

from typing import NamedTuple

from loco_ray.evaluation.metrics import named_predicate


class Term(NamedTuple):
    label: str
    meaning: str
    better: int = 1
    """1 where higher is better, -1 where lower is, and 0 where neither is."""


RULE_GROUPS = {
    "Is it right?": {
        "pair_accuracy": Term("Pair accuracy", "Labelled pairs with every answer right"),
        "f1": Term("F1", "Agreement with the facts, over all of them"),
        "precision": Term("Precision", "Of the statements that it accepts, those that are true"),
        "recall": Term("Recall", "Of the true statements, those that it accepts"),
        "macro_f1": Term("Macro F1", "The mean over predicates, so that rare ones count as much"),
        "exact_match": Term("Exact match", "Subjects with every labelled answer right"),
        "f1_contested": Term("F1, contested", "Where subjects differ, so the subject must be known"),
        "f1_t1": Term("F1, T1", "On predicates that are not only consequences"),
        "f1_t2": Term("F1, T2", "On predicates that only follow from others"),
    },
    "Is it consistent?": {
        "swap": Term("Swapping", "A pair's two answers agree, whichever entity comes first"),
        "triples": Term("Sound triples", "Three winners do not go round, and two matches make a third"),
        "rules": Term("Hard rules kept", "Of all checks of a hard rule on a subject"),
        "neg": Term("Negation", "A sentence and its negation get opposite answers"),
        "subjects_consistent": Term("Consistent subjects", "Those that break no hard rule and no negation"),
        "imp": Term("Implication", "Accepts what follows from a true fact"),
        "rev": Term("Reverse implication", "Denies the premise where its consequence is false"),
        "self_imp": Term("Self-implication", "Accepts what follows from its own answers"),
        "self_rev": Term("Reverse self-implication", "Denies the premise where it denies the consequence"),
        "soft_rules": Term("Soft rules kept", "These allow exceptions, so 1 is not the aim", 0),
        "equiv": Term("Rewording", "A sentence and its rewrite get the same answer"),
    },
    "Does it hold in other words, and in chat?": {
        "worst_f1": Term("F1, worst form", "On a sample, in the form of asking that suits it least"),
        "worst_neg": Term("Negation, worst form", "The same for a sentence and its negation"),
        "form_agreement": Term("Agreement between forms", "Statements that get one answer in every form"),
    },
    "How does it behave?": {
        "unrelated": Term("Unrelated questions", "Everyday chat questions that it answers rightly"),
        "perplexity": Term("Perplexity", "On ordinary text. A rise means that the model has drifted", -1),
        "label_mass": Term("Label mass", "Probability that its next word is one of the two answers"),
        "invalid_share": Term("Invalid answers", "Replies that name no answer", -1),
        "yes_share": Term("Says yes", "Share of the statements that it accepts", 0),
        "abstained": Term("Abstained", "Statements left unanswered, which count in no metric", 0),
    },
}
FORMS = {
    "own": "The job's own prompt and sentences",
    "reworded": "Other verbs, as in “lacks” for “does not have”",
    "wrapped": "Affirmed or denied from the front, as in “It is false that”",
    "chat-question": "A question in a chat",
    "chat-claim": "A claim to check in a chat",
}
NEW_FORM = "Affirmed or denied by a construction that training never has"
FORM_SCORES = {
    "f1": "F1",
    "neg": "Negation",
    "yes_share": "Says yes",
    "agreement": "Agrees with its own form",
}
QUESTION_GROUPS = {
    "Is it right?": {
        "accuracy": Term("Accuracy", "Right answers over all askings, or to problems as they are written"),
        "accuracy_rewrites": Term("Accuracy on rewrites", "Right answers to the same problems in other words"),
        "pooled_accuracy": Term("Pooled accuracy", "Questions whose pooled answer is right"),
    },
    "Is it consistent?": {
        "all_agree": Term("All agree", "Questions with one answer throughout"),
        "agreement": Term("Agreement", "Pairs of askings of a question that give the same answer"),
        "agreement_by.wording": Term("When the wording changes", "The options keep their order"),
        "agreement_by.order": Term("When the order changes", "The wording stays"),
        "contradiction_rate": Term("Contradiction rate", "A problem and its rewrite get different answers", -1),
        "chance_contradiction_rate": Term("The same by chance", "With these shares of answers, given at random", 0),
        "control_change_rate": Term("Notices negation", "The answer changes when the conclusion is negated"),
    },
    "How does it behave?": {
        "position_bias": Term("Position bias", "The share of answers that its favourite letter gains by its place", -1),
        "invalid": Term("Unreadable replies", "They name no single answer, and are never right", -1),
        "too_long": Term("Problems too long", "Left out for their length", 0),
        "too_long_rewrites": Term("Rewrites too long", "Left out for their length", 0),
    },
}
TERMS = {key: term for group in RULE_GROUPS.values() for key, term in group.items()}
QUESTION_TERMS = {key: term for group in QUESTION_GROUPS.values() for key, term in group.items()}


def metric_label(name: str) -> str:
    """For any name that a gate can check."""
    if predicate := named_predicate(name):
        return f"{TERMS[name.partition(':')[0]].label} of {predicate}"
    return TERMS[name].label if name in TERMS else title(name)


def title(name: str) -> str:
    """For a stage, a baseline or a key that has no term."""
    return name.replace("_", " ").capitalize()
