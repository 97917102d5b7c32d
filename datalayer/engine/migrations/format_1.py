"""The first tables."""

STEPS = [
    """CREATE TABLE counters (name {text} PRIMARY KEY, value {int} NOT NULL) {strict}""",
    "INSERT INTO counters VALUES ('roots', 0), ('items', 0)",
    """CREATE TABLE organisations (name {text} PRIMARY KEY, context {text} NOT NULL) {strict}""",
    "INSERT INTO organisations VALUES ('default', '')",
    """CREATE TABLE projects (
            org {text} NOT NULL,
            name {text} NOT NULL,
            working_dir {text} NOT NULL,
            stack {text} NOT NULL,
            commands {text} NOT NULL,
            repo {text} NOT NULL,
            persona {text} NOT NULL,
            dont_do {text} NOT NULL,
            definition_of_done {text} NOT NULL,
            instructions {text} NOT NULL,
            PRIMARY KEY (org, name)
        ) {strict}""",
    """CREATE TABLE agents (
            org {text} NOT NULL,
            name {text} NOT NULL,
            skills {text} NOT NULL,
            added_at {int} NOT NULL,
            PRIMARY KEY (org, name)
        ) {strict}""",
    # One row for each kind of work that an agent has asked for, since workers may share a name.
    """CREATE TABLE sightings (
            org {text} NOT NULL,
            agent {text} NOT NULL,
            terms {text} NOT NULL,
            seen_at {int} NOT NULL,
            PRIMARY KEY (org, agent, terms)
        ) {strict}""",
    """CREATE TABLE items (
            seq {int} PRIMARY KEY,
            id {text} NOT NULL UNIQUE,
            org {text} NOT NULL,
            root_id {text} NOT NULL,
            plan_id {text},
            parent_id {text},
            item_type {text} NOT NULL,
            depth {int} NOT NULL,
            status {text} NOT NULL,
            blockers {int} NOT NULL,
            open_children {int} NOT NULL,
            children_made {int} NOT NULL,
            priority {text} NOT NULL,
            placement {int} NOT NULL,
            rank_priority {int} NOT NULL,
            rank_placement {int} NOT NULL,
            rank_minutes {int} NOT NULL,
            rank_fan_out {int} NOT NULL,
            rank_depth {int} NOT NULL,
            required_skills {text} NOT NULL,
            skill_key {text} NOT NULL,
            lane {text} NOT NULL,
            assignee {text} NOT NULL,
            optional {int} NOT NULL,
            repository {text} NOT NULL,
            files {text} NOT NULL,
            attempts {int} NOT NULL,
            archived {int} NOT NULL,
            created_at {int} NOT NULL,
            updated_at {int} NOT NULL,
            estimated_minutes {int},
            max_attempts {int},
            line {int},
            project {text},
            follows {text},
            owner {text},
            assigned_agent {text},
            token {text},
            terms {text},
            claimed_at {int},
            lease_until {int},
            not_before {int},
            closed_at {int},
            top_when_due {int} NOT NULL DEFAULT 0,
            title {text} NOT NULL,
            origin {text},
            note {text},
            result {text},
            gates {text},
            select_values {text},
            description {text} NOT NULL,
            CONSTRAINT held_iff_leased CHECK (
                (status = 'claimed' OR status = 'in_progress') = (lease_until IS NOT NULL)
            ),
            CONSTRAINT ready_means_claimable CHECK (status <> 'ready' OR (item_type = 'task' AND blockers = 0))
        ) {strict}""",
    "CREATE INDEX items_by_parent ON items (parent_id, seq) WHERE parent_id IS NOT NULL",
    "CREATE INDEX items_by_thread ON items (follows) WHERE follows IS NOT NULL",
    "CREATE INDEX items_by_lease ON items (lease_until) WHERE lease_until IS NOT NULL",
    "CREATE INDEX items_by_schedule ON items (not_before) WHERE not_before IS NOT NULL",
    "CREATE INDEX items_by_placement ON items (placement) WHERE placement <> 0",
    """CREATE INDEX items_by_rank ON items (
            org, lane, skill_key,
            rank_priority, rank_placement, rank_minutes DESC, rank_fan_out DESC, rank_depth DESC, seq
        ) WHERE status = 'ready' AND assignee <> 'human'""",
    # A message of the Claude Code queue has its id there as its origin.
    "CREATE INDEX messages_by_id ON items (org, repository, origin) WHERE substr(origin, 1, 2) = 'q-'",
    """CREATE INDEX open_messages ON items (org, repository, status, owner, rank_priority, rank_placement, seq)
        WHERE substr(origin, 1, 2) = 'q-' AND closed_at IS NULL""",
    """CREATE TABLE edges (
            item_id {text} NOT NULL,
            needs_id {text} NOT NULL,
            PRIMARY KEY (item_id, needs_id)
        ) {keyed}""",
    "CREATE INDEX edges_by_prerequisite ON edges (needs_id, item_id)",
    """CREATE TABLE files (
            item_id {text} NOT NULL,
            path {text} NOT NULL,
            org {text} NOT NULL,
            repository {text} NOT NULL,
            held {int} NOT NULL,
            PRIMARY KEY (item_id, path)
        ) {keyed}""",
    "CREATE UNIQUE INDEX one_holder_per_file ON files (org, repository, path) WHERE held = 1",
    """CREATE TABLE stale_ranks (
            root_id {text} PRIMARY KEY,
            mark {int} NOT NULL
        ) {keyed}""",
    """CREATE TABLE events (
            id {int} PRIMARY KEY,
            org {text} NOT NULL,
            item_id {text},
            happened_at {int} NOT NULL,
            actor {text} NOT NULL,
            kind {text} NOT NULL,
            request {int} NOT NULL,
            detail {text} NOT NULL
        ) {strict}""",
    "CREATE INDEX events_by_item ON events (item_id, id)",
    """CREATE TABLE sources (
            plan_id {text} PRIMARY KEY,
            org {text} NOT NULL,
            repository {text} NOT NULL,
            path {text},
            settings {text} NOT NULL,
            UNIQUE (org, repository, path)
        ) {strict}""",
    """CREATE TABLE select_lists (
            org {text} NOT NULL,
            name {text} NOT NULL,
            options {text} NOT NULL,
            PRIMARY KEY (org, name)
        ) {strict}""",
    """CREATE TABLE tokens (
            name {text} PRIMARY KEY,
            hash {text} NOT NULL UNIQUE,
            scope {text} NOT NULL,
            org {text},
            created_at {int} NOT NULL
        ) {strict}""",
]
