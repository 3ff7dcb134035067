PRODUCT = "Amyloid Node"
VERSION = "0.1.0"
