"""ClassEval-Pro's 11 domains, in its order, with keywords of our own."""

DOMAINS: dict[str, tuple[str, ...]] = {
    "algorithms": (
        *("algorithm", "algorithms", "data structures", "graph theory", "sorting", "trie"),
        *("pathfinding", "dynamic programming", "priority queue"),
    ),
    "mathematics": (
        *("mathematics", "statistics", "linear algebra", "probability", "geometry", "calculus"),
        *("numerical", "bayesian", "number theory"),
    ),
    "text": (
        *("nlp", "natural language", "tokenizer", "text processing", "linguistics", "stemming"),
        *("spellcheck", "transliteration", "sentiment"),
    ),
    "files": (
        *("pdf", "csv", "spreadsheet", "file format", "serialization", "markdown"),
        *("compression", "filesystem", "docx"),
    ),
    "network": (
        *("http", "web framework", "websocket", "networking", "rest api", "crawler"),
        *("dns", "proxy", "tcp"),
    ),
    "databases": (
        *("database", "sql", "orm", "sqlite", "postgresql", "query builder"),
        *("key-value store", "mysql", "mongodb"),
    ),
    "business": (
        *("crm", "erp", "inventory", "invoicing", "payroll", "booking"),
        *("helpdesk", "project management", "human resources"),
    ),
    "finance": (
        *("finance", "trading", "e-commerce", "payments", "accounting", "banking"),
        *("shopping cart", "backtesting", "stock market"),
    ),
    "games": (
        *("game", "game engine", "simulation", "simulator", "chess", "roguelike"),
        *("puzzle", "physics engine", "cellular automata"),
    ),
    "security": (
        *("security", "cryptography", "encryption", "authentication", "password", "cipher"),
        *("certificate", "oauth", "forensics"),
    ),
    "utilities": (
        *("utility", "utilities", "command-line", "cli", "logging", "configuration"),
        *("scheduler", "validation", "developer tools"),
    ),
}
