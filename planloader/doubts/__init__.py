"""Why a reading is not sure. These rules never change a reading: they look for what it leaves unexplained."""
