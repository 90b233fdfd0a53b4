"""Other libraries' names, defaults and layouts, mapped onto framefeed's transforms and readers."""
