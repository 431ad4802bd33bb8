# The open counterpart of ICU takes its values.
defaults: [paper_icu]
