"""Tables: reading, preprocessing and splitting them."""
