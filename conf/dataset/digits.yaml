# 1,797 handwritten digits of 8 × 8 pixels, which ship with scikit-learn.
defaults: [common/base, common/pixels, _self_]
name: digits
reader: tabprobe.data.readers.digits
