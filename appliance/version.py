PRODUCT = "Amyloid Node"
VERSION = "0.2.0"
