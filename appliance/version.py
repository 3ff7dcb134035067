PRODUCT = "Amyloid Node"
VERSION = "0.3.0"
