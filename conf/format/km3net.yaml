# KM3NeT's offline ROOT files.
tree: E
detector: orca6
hits:
  q: hits.a
  t: {column: hits.t, unit: ns}
  x: {column: hits.pos.x, unit: m}
  y: {column: hits.pos.y, unit: m}
  z: {column: hits.pos.z, unit: m}
events:
  event_id: id
  run: run_id
