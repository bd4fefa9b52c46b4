# A table with one row per hit of KM3NeT's ORCA6, with the truth that training needs.
detector: orca6
hits:
  q: q
  t: {column: t, unit: ns}
  x: {column: x, unit: m}
  y: {column: y, unit: m}
  z: {column: z, unit: m}
  string: string
  signal: is_signal
  t_res: {column: t_res, unit: ns}
events:
  event_id: event
