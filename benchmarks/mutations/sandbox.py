"""Mutations of the sandbox."""

BY_TEST = {
    "test_each_process_gets_what_the_policy_says_and_no_more": [
        ("sandbox: variables are not hidden", "return not variables.is_hidden(name, value)", "return True"),
        (
            "sandbox: a job gets the registries' logins",
            "settings.whole if self.has_registry_logins else",
            "settings.whole or",
        ),
        ("sandbox: a setup reads the user's git settings", "hidden.append(repository.common)", "pass"),
        ("sandbox: bubblewrap mounts all writable", '"--ro-bind-try"', '"--bind-try"'),
        ("sandbox: Landlock leaves sockets open", "handled |= CONNECT", "pass"),
    ],
    "test_jobs_and_checks_keep_caches_and_share_none": [
        ("sandbox: jobs and checks share a cache", '("checks" if is_check else "jobs")', '"jobs"'),
    ],
    "test_a_daemon_that_a_job_leaves_behind_ends": [
        ("sandbox: a daemon lives on", "if is_new and process.environ()", "if False and process.environ()"),
    ],
    "test_with_no_sandbox_that_works_a_run_refuses_before_it_claims": [
        ("sandbox: it is not tried at the start", "            _try(backend)\n", ""),
    ],
}
