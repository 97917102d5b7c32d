"""Mutations of the sandbox, of the rules for secrets, and of warm checkouts."""

BY_TEST = {
    "test_each_process_gets_what_the_policy_says_and_no_more": [
        ("sandbox: variables are not hidden", "return not variables.is_hidden(name, value)", "return True"),
        ("sandbox: a granted variable is hidden", "if name in self.sandbox.grants.variables:", "if False:"),
        ("sandbox: a variable leads to the user's cache", "name in MOVED or LEADING_OUT.fullmatch(name)", "False"),
        ("sandbox: a job is told the store", 'own["JETPACK_DB"] = THROUGH_RUN', "pass"),
        ("sandbox: a job gets the registries' logins", "if self.has_registry_logins else", "or"),
        ("sandbox: a job gets the registries' variables", "if self.has_registry_logins and", "if"),
        ("sandbox: a setup reads the user's git settings", "hidden.append(repository.common)", "pass"),
        ("sandbox: a setup reads the store", "[location.own_folder(), state_folder()]", "[state_folder()]"),
        ("sandbox: a setup reads the whole checkout", "*self.sandbox.project.for_setup", "self.sandbox.project.top"),
        ("sandbox: the user's git token is copied", "return _harmless(setting for", "return list(setting for"),
        ("sandbox: what is readable is writable", "allowing(Access.READ, granted)", "allowing(Access.WRITE, granted)"),
        (
            "sandbox: jetpack's records are writable",
            "(Access.READ, [private, owner])",
            "(Access.WRITE, [private, owner])",
        ),
        ("sandbox: bubblewrap mounts all writable", '"--ro-bind-try"', '"--bind-try"'),
        ("sandbox: bubblewrap shares processes", '"--unshare-pid", ', ""),
        (
            "sandbox: bubblewrap leaves root its powers",
            'options += ["--cap-drop", "ALL"]',
            'options += ["--cap-add", "ALL"]',
        ),
        ("sandbox: Landlock leaves sockets open", "handled |= CONNECT", "pass"),
        ("sandbox: Landlock lets signals out", "packed(handled, 0, scopes)", "packed(handled, 0, 0)"),
        ("sandbox: Landlock leaves root its powers", "libc.prctl(PR_CAPBSET_DROP, capability, 0, 0, 0)", "pass"),
    ],
    "test_a_setup_reads_only_what_it_names_of_the_users_checkout": [
        ("sandbox: a setup that names a file gets all", 'if mention[1].startswith("/"):', "if False:"),
    ],
    "test_an_install_script_that_an_agent_has_changed_gets_no_login": [
        ("sandbox: an agent's install script gets logins", "with_logins=is_trusted", "with_logins=True"),
    ],
    "test_a_setup_is_the_users_own_until_the_work_changes_what_it_runs": [
        ("sandbox: npm's hooks are overlooked", "[setup, NPM_HOOKS]", "[setup]"),
        (
            "sandbox: an installer's settings are overlooked",
            "set(filter(RUN_BY_INSTALLERS.search, files.entries))",
            "set()",
        ),
    ],
    "test_jobs_and_checks_keep_caches_and_share_none": [
        ("sandbox: jobs and checks share a cache", '("checks" if is_check else "jobs")', '"jobs"'),
    ],
    "test_a_daemon_that_a_job_leaves_behind_ends": [
        ("sandbox: a daemon lives on", "if is_new and process.environ()", "if False and process.environ()"),
        ("sandbox: temporary files stay", "remove(private)", "pass"),
    ],
    "test_a_command_ends_with_a_run_that_is_killed_just_as_it_starts": [
        ("sandbox: a command outlives a run that is killed at its start", 'self.tell("+", mark)', "pass"),
    ],
    "test_with_no_sandbox_that_works_a_run_refuses_before_it_claims": [
        ("sandbox: it is not tried at the start", "            _try(backend)\n", ""),
    ],
    "test_a_store_that_asks_for_no_password_is_closed_to_a_job": [
        ("sandbox: a store with no password is open", "closed_port=project.store_port", "closed_port=None"),
    ],
    "test_a_run_removes_only_the_temporary_folders_that_nobody_holds": [
        ("sandbox: a killed run's scratch folders stay", "temporary.remove_abandoned()", "pass"),
        ("sandbox: a scratch folder in use is removed", "fcntl.flock(lock, how)", "pass"),
    ],
    "test_a_planner_is_confined": [
        ("sandbox: a planner has none", "confinement.open_sandbox(self._grants,", "confinement.open_sandbox(None,"),
    ],
    "test_the_systems_own_secrets_are_hidden": [
        ("sandbox: root reads the system's secrets", "map(Path, SYSTEM_SECRETS)", "()"),
    ],
    "test_a_grant_takes_nothing_away_and_opens_nothing_that_is_hidden_further_down": [
        (
            "sandbox: a grant opens what is hidden in it",
            "Access.NONE < rules[inner] <= access",
            "rules[inner] <= access",
        ),
    ],
    "test_the_path_leads_to_installations_and_to_nothing_beside_them": [
        ("sandbox: the PATH opens the whole home", " and Path(os.path.realpath(path)) not in self._too_wide", ""),
        ("sandbox: the PATH opens a project", ' or os.path.exists(prefix / ".git")', ""),
    ],
    "test_which_names_are_hidden": [
        ("sandbox: the SSH agent and Docker are named", " or bool(DOORS.fullmatch(name))", ""),
    ],
    "test_a_value_with_a_password_is_hidden_unless_it_is_the_way_to_the_network": [
        ("sandbox: a password in a value passes", "if PASSWORD_IN_VALUE.search(value):", "if False:"),
    ],
    "test_the_settings_of_registries_lose_their_logins": [
        ("sandbox: a registry's address keeps its login", 'LOGIN_IN_ADDRESS.sub("", settings)', "settings"),
    ],
    "test_what_a_process_has_put_in_its_home_leads_no_link_out_of_it": [
        (
            "sandbox: a link in the private home is followed",
            "if path.is_symlink() or path.is_file():",
            "if path.is_file():",
        ),
    ],
    "test_an_agent_in_the_sandbox_renews_its_login_and_plants_nothing": [
        ("sandbox: an agent changes its settings", "(Access.READ, *read.values(),", "(Access.WRITE, *read.values(),"),
        ("sandbox: a renewed login is lost", "self._users.write(renewed)", "pass"),
    ],
    "test_a_job_can_neither_log_the_user_out_nor_add_settings": [
        ("sandbox: a job adds settings to a login", "if RENEWED.fullmatch(name) and value", "if value"),
        ("sandbox: a job logs the user out", "bool(new.strip()) and ", ""),
    ],
    "test_no_link_in_the_jobs_home_is_followed": [
        (
            "sandbox: a login is written through a link",
            "os.O_NOFOLLOW\n        folder = os.open(self.top",
            "0\n        folder = os.open(self.top",
        ),
    ],
    "test_no_kind_of_secret_is_in_anything_that_a_run_writes_or_sends": [
        ("secrets: a command's output is not masked", "self._masker.feed(data)", "data"),
        ("secrets: the scribe knows no values", "Scanner(json.loads(known))", "Scanner({})"),
        ("secrets: .env files are not read", "in _env_files(top):", "in ():"),
        ("secrets: a remote's password is not known", 'r"^(remote|url|submodule)\\."', '"^none"'),
    ],
    "test_a_job_gets_neither_the_text_nor_the_key": [
        ("secrets: a checkout is decrypted", "self.top, inside), *locks]", "self.top, inside)]"),
    ],
    "test_what_jetpack_writes_itself_is_masked_and_capped_too": [
        ("secrets: jetpack's own log is not masked", "masking.scanner().mask(given)", "given"),
    ],
    "test_a_stream_is_masked_alike_wherever_it_is_cut": [
        ("secrets: one in two pieces is missed", "data = self._held + data", "pass"),
        ("secrets: the later lines of a key are missed", "open_key(whole[: end - margin]) + ", ""),
    ],
    "test_a_known_value_is_masked_however_it_is_spelt_and_of_an_address_only_the_password_is": [
        ("secrets: one in JSON is missed", " *in_json,", ""),
    ],
    "test_an_ordinary_value_is_no_secret_whatever_its_name": [
        ("secrets: an ordinary value counts", "if not _is_ordinary(line):", "if line:"),
    ],
    "test_only_values_that_the_base_lacks_count": [
        ("secrets: a file's name is not read", "scanner, added, written)", "scanner, (), written)"),
    ],
    "test_it_goes_back_and_no_trace_lands_or_is_pushed_with_the_mended_work": [
        ("secrets: one lands", "added_secrets.find(repository, handover.parent, work.changes)", "[]"),
    ],
    "test_nor_does_a_later_run_push_it_while_it_waits_for_a_person": [
        ("secrets: one that waits is pushed", "is not State.APPROVED and _is_flagged(", "is None and _is_flagged("),
    ],
    "test_only_what_is_in_doubt_is_flagged": [
        ("silencers: a name in pieces is missed", "list(map(respelt, lines))", "list(lines)"),
        ("silencers: a shell's assertion is replaced", " or is_defined_by_tests(name):", ":"),
        ("silencers: a test tool under another name is missed", "names |= bound", "pass"),
    ],
    "test_a_check_builds_only_what_has_changed_unless_a_product_may_be_stale": [
        ("warm: stale products stay", "if Risk.STALE in risks.values():", "if False:"),
    ],
    "test_only_added_files_and_edited_sources_are_left_to_the_build": [
        ("warm: a new header is left to the build", "if steers_build(path):", "if False:"),
        (
            "warm: a deleted source is left to the build",
            "if not (change.old.is_file and change.new.is_file):  # It",
            "if False:  # It",
        ),
        ("warm: a script that the check names is a source", "if _is_named(path, commands):", "if False:"),
    ],
    "test_other_flags_an_included_source_and_a_delivery_are_built_from_cold": [
        ("warm: an included source is overlooked", "if risk is Risk.IF_INCLUDED]", "if False]"),
        ("warm: a delivery uses products", "self._from_cold = from_cold", "self._from_cold = False"),
        ("warm: a check with other flags uses products", ' or bool(SETS_FLAGS.search(command or ""))', ""),
        ("warm: another environment uses products", "record.conditions == self._conditions()", "True"),
    ],
    "test_nothing_is_kept_of_a_change_that_does_not_land": [
        ("warm: a failed check's products stay", "elif may_land and not checked.result.failure:", "if may_land:"),
        (
            "warm: the products of another branch stay",
            "while passes and passes[-1].commit not in",
            "while False and passes[-1].commit not in",
        ),
    ],
    "test_nothing_is_kept_of_a_probe_or_across_new_attributes": [
        ("warm: a probe's products stay", "may_land = not (is_probe or command)", "may_land = True"),
        ("warm: new attributes leave old files", 'basename(it.path) == ".gitattributes"', "basename(it.path) is None"),
    ],
    "test_a_check_that_fails_warm_is_tried_again_with_no_products": [
        ("warm: a second try has the same products", "self._failed_warm.add(key)", "pass"),
    ],
    "test_of_a_landed_check_the_next_gets_what_was_built_and_no_stamp": [
        ("warm: a stamp stays", "if self.is_for_checks:", "if False:"),
        ("warm: a product that is dated ahead stays", "if facts.st_mtime_ns > facts.st_ctime_ns:", "if False:"),
    ],
    "test_an_object_goes_with_an_edit_to_its_source_and_bytecode_always": [
        ("warm: an edit within a second is missed", "return not (is_outdated or ", "return not ("),
        ("warm: bytecode stays", 'is_outdated or path.endswith(".pyc")', "is_outdated"),
    ],
    "test_a_product_is_known_by_its_name_its_folder_or_its_source": [
        ("warm: a secret counts as a product", "if is_secret(path) or ignored", "if ignored"),
    ],
    "test_a_job_finds_the_products_and_packages_of_the_last_and_nothing_else": [
        ("warm: a nested repository stays", "leftovers.tidy_tracked_folders(self.clone, commit, record.began)", "pass"),
        ("warm: a daemon with no sandbox lives on", "if self._unconfined_since:", "if False:"),
    ],
    "test_a_check_has_the_commit_that_lands_and_of_earlier_checks_only_what_setup_made": [
        ("warm: untracked files stay", "remove(clone.path / path)", "pass"),
        ("warm: a check's ignored files stay", "if facts.st_ctime_ns > limits.anything and", "if False and"),
    ],
    "test_packages_stay_until_anything_in_them_changes": [
        (
            "warm: patched packages stay",
            "if found.returncode or not all(path in in_caches for path in others):",
            "if False:",
        ),
        ("warm: a watch misses changes", "if not waiting.poll(0) and watch", "if watch"),
    ],
    "test_npm_ci_runs_again_only_if_its_packages_or_what_they_depend_on_have_changed": [
        ("warm: packages outlive their manifest", "if has_other_needs or not", "if not"),
    ],
    "test_what_the_setup_installed_for_a_refused_change_does_not_help_the_next": [
        ("warm: a refused change's packages stay", "limits.anything if self.setup else record.ready", "record.ready"),
    ],
    "test_a_setup_that_cannot_run_twice_gets_a_fresh_checkout": [
        ("warm: a setup gets no second try", "if not checkout.is_warm:", "if True:"),
    ],
    "test_a_run_leaves_no_secret_and_no_more_than_the_limit": [
        ("warm: an idle checkout keeps secrets", "list(pool.map(WarmCheckout.tidy,", "list(pool.map(str,"),
        ("warm: the disk has no bound", "if size < room:", "if True:"),
    ],
    "test_a_project_that_is_installed_as_a_copy_is_imported_from_the_checkout": [
        (
            "layer: a check tests the installed copy",
            "self._copies.items() if folder}",
            "self._copies.items() if False}",
        ),
    ],
}
