# So that one sweep can mix selectors with other attacks.
defaults: [/attack/transfer@_here_, _self_]
selector: gb
