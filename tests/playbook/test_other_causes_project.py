"""A paste about the installation, packages, profile or graph gets the remedy of each of its usual causes."""

import pytest

REF = "Compilation Error\n  Model 'model.shop.sales' (models/sales.sql) depends on a "
NO_PACKAGES = "dbt found 2 package(s) specified in packages.yml, but only 0 package(s) installed in dbt_packages."
NO_FOLDER = "Error: Invalid value for '--profiles-dir': Path '{}' does not exist."


@pytest.mark.parametrize(
    ("text", "cause", "remedy"),
    [
        ("This version of dbt is not supported with the 'audit' package.", "dbt-install", "too old"),
        ("ImportError: a.so (mach-o file, but is an incompatible architecture)", "dbt-install", "native Python"),
        (NO_PACKAGES, "packages", "parallel job"),
        (f"AirflowException: Compilation Error {NO_PACKAGES}", "packages", "parallel tasks"),
        (NO_FOLDER.format("~/config"), "profile", "leave ~"),
        (NO_FOLDER.format("/root/.dbt"), "profile", "create that folder"),
        ("Runtime Error\n  Cannot specify both a token and a password", "profile", "one login method"),
        ("connection never acquired for thread (3, 17), have []", "dbt-internal", "earlier error"),
        (REF + "node named 'fees' which was not found", "missing-ref", "selected or not"),
        (REF + "node named 'fees' in package or project 'core' which was not found", "missing-ref", "public"),
        (REF + "node named 'fees' with version '2' which was not found", "missing-ref", "versions:"),
        (REF + "source named 'erp.fees' which is disabled", "missing-ref", "enabled setting"),
        ("Error: No such option: -m", "bad-invocation", "--select"),
        ("dbt will not clean the following source paths: models", "bad-invocation", "clean-targets"),
        ("No such file or directory: 'target/run_results.json'", "state-artifacts", "its own error"),
        ("dbt found two schema.yml entries for the same resource named fees.", "duplicate-resource", "different"),
        ('dbt found two macros named "drop_it" in the project "dbt_trino".', "duplicate-resource", "clean virtual"),
        ('dbt found two macros named "drop_it" in the project "shop".', "duplicate-resource", "rename one"),
        ("Found a cycle: model.shop.a --> model.shop.b", "dag-cycle", "project-wide hook"),
        ('dbt was unable to infer all dependencies for the model "a".', "hidden-dependency", "upgrade the package"),
        (
            "Node model.shop.a attempted to reference node model.core.b, which is not allowed "
            "because the referenced node is protected to the 'core' package.",
            "access-violation",
            "access: public",
        ),
    ],
)
def test_the_answer_holds_the_remedy(paste, text, cause, remedy):
    diagnosis = paste(text).diagnoses[0]
    assert diagnosis.cause == cause
    assert remedy in diagnosis.fix
