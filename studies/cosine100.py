"""The annual modulation in COSINE-100's measured rates at 1-6 keV, where that collaboration finds 0.0017 +- 0.0029.

The table is EventRate_erc1-6.csv of github.com/CUPCOSINE/PublicData (COSINE-100, arXiv:2409.13226; CC BY 4.0).

python studies/cosine100.py EventRate_erc1-6.csv <output>
"""

import sys
import tempfile

import pandas as pd

import gvdnn

wide, crystals = pd.read_csv(sys.argv[1]), []
for number in (2, 3, 4, 6, 7):
    counts = wide[f"counts_crystal{number}"]
    exposure = counts / wide[f"event_rate_crystal{number}"]
    crystals.append(pd.DataFrame({"day": wide.day_centers, "detector": number, "counts": counts, "exposure": exposure}))
with tempfile.TemporaryDirectory() as folder:
    pd.concat(crystals).to_csv(f"{folder}/cosine100.csv", index=False)
    gvdnn.run("modulation", input=f"{folder}/cosine100.csv", output=sys.argv[2])
