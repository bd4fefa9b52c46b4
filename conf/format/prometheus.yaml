# The photons that Prometheus simulates, for any telescope. Each is one photoelectron.
hits:
  t: {column: photons.t, unit: ns}
  x: {column: photons.sensor_pos_x, unit: m}
  y: {column: photons.sensor_pos_y, unit: m}
  z: {column: photons.sensor_pos_z, unit: m}
  string: photons.string_id
