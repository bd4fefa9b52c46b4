# What every command that draws samples has.
defaults:
  - reading
  - _self_

cache: ${oc.env:GVDNN_CACHE,null}  # samples are kept here, and shared between jobs; null is your cache folder
cache_gb: 50  # beyond this size, the samples that have gone unused for longest are removed
