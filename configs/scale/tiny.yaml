# Real upstream code on small seeded random models. Nothing is downloaded but packages.
downloads: false
