fields:
  delivered: date
  asked: date
  price: number
  channel: [web, shop]
  gift_card: boolean
predicates:
  damaged: "{x} says that the item arrived damaged."
  opened:
    text: "{x} says that the box has been opened."
    negated: "{x} says that the box is still closed."
decisions:
  refund: "~gift_card & (damaged | (asked - delivered <= 30 & channel = web & ~opened))"
  manager: "refund & price > 500"
rules:
  - {name: no request before delivery, rule: "asked >= delivered"}
