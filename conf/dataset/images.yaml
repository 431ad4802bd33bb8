# A folder of images per class, perhaps under train/ and test/ (or val/).
defaults: [common/base, common/pixels, _self_]
name: images
reader: tabprobe.data.readers.images
path: null
size: 32 # images are cropped to a square and resized to this side
per_class: null # the most images to read from each folder
