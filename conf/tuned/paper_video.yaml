# The open counterpart of VideoTQ takes its values.
defaults: [paper_videotq]
