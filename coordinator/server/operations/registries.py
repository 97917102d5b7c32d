"""Operations on the registries: projects, organisations and select lists. The id of each is its name."""

from functools import partial

from pydantic import Field
from typing_extensions import TypedDict

from coordinator.server import protocol
from coordinator.server.auth import Forbidden
from coordinator.server.operations.base import Call, Given, Name, Text, operation
from coordinator.service.operations import Service
from datalayer import Project
from datalayer.registries.select_lists import SelectList


class ProjectContext(Given):
    working_dir: Text | None = Field(None, description="Where agents work.")
    stack: Text | None = Field(None, description="Languages, frameworks and services.")
    commands: Text | None = Field(None, description="How to build, test and run it.")
    repo: Text | None = Field(None, description="Where its source is.")
    persona: Text | None = Field(None, description="The role that agents take.")
    dont_do: Text | None = Field(None, description="What agents must never do.")
    definition_of_done: Text | None = Field(None, description="What every task must meet.")
    instructions: Text | None = Field(None, description="Anything else that agents should know.")

    def context(self) -> dict[str, str]:
        return {name: getattr(self, name) or "" for name in Project._fields[1:] if name in self.model_fields_set}


class Named(Given):
    id: Name


class OfProject(Given):
    id: Name = Field(description="The project's name.")

    def home(self) -> tuple[str | None, str | None]:
        return None, self.id


class NewProject(ProjectContext):
    name: Name


class ProjectUpdate(OfProject, ProjectContext):
    name: Name | None = Field(None, description="A new name, which becomes its id.")


class NewOrganisation(Given):
    name: Name
    context: Text = Field("", description="The account context, which opens every brief.")


class OrganisationUpdate(Named):
    name: Name | None = Field(None, description="A new name, which becomes its id.")
    context: Text | None = None


class NewSelectList(Given):
    name: Name
    options: list[Name]


class SelectListUpdate(Named):
    options: list[Name]


class OneProject(TypedDict):
    project: protocol.ProjectJson


class ProjectList(TypedDict):
    projects: list[protocol.ProjectJson]


class OneOrganisation(TypedDict):
    organisation: protocol.OrganisationJson


class OrganisationList(TypedDict):
    organisations: list[protocol.OrganisationJson]


class SelectListJson(TypedDict):
    id: str
    name: str
    options: list[str]


class OneSelectList(TypedDict):
    selectList: SelectListJson


class AllSelectLists(TypedDict):
    selectLists: list[SelectListJson]


class Removed(TypedDict):
    removed: str


def _project(jetpack: Service, project: Project) -> OneProject:
    return {"project": protocol.project_json(project, jetpack.org)}


@operation("read", "GET /api/projects")
async def list_projects(call: Call, given: Given) -> ProjectList:
    """The projects, each with its context."""

    def work(jetpack: Service) -> ProjectList:
        return {"projects": [protocol.project_json(project, jetpack.org) for project in jetpack.data.projects.list()]}

    return await call.read(work)


@operation("write", "POST /api/projects", status=201)
async def add_project(call: Call, given: NewProject) -> OneProject:
    """Add a project. Its context opens the brief of each of its tasks."""
    return await call.write(lambda jetpack: _project(jetpack, jetpack.data.projects.add(given.name, **given.context())))


@operation("read", "GET /api/projects/{id}")
async def get_project(call: Call, given: OfProject) -> OneProject:
    """One project."""
    return await call.read(lambda jetpack: _project(jetpack, jetpack.data.projects.get(given.id)))


@operation("write", "PATCH /api/projects/{id}", "PATCH /api/projects")
async def update_project(call: Call, given: ProjectUpdate) -> OneProject:
    """Change the fields of a project that you send."""

    def work(jetpack: Service) -> OneProject:
        project = jetpack.data.projects.update(given.id, **given.context())
        if given.name is not None and given.name != project.name:
            project = jetpack.data.projects.rename(project.name, given.name)
        return _project(jetpack, project)

    return await call.write_atomically(work)


@operation("write", "DELETE /api/projects/{id}", "DELETE /api/projects")
async def delete_project(call: Call, given: OfProject) -> Removed:
    """Remove a project. Its tasks stay, with none."""
    await call.write(lambda jetpack: jetpack.data.projects.remove(given.id))
    return {"removed": given.id}


def _require_unbound(call: Call) -> None:
    """A bound token may not name an organisation, since a conflict would reveal that another one exists."""
    if call.caller.bound:
        raise Forbidden("this token is bound to one organisation. Use one that is not")


@operation("read", "GET /api/organisations")
async def list_organisations(call: Call, given: Given) -> OrganisationList:
    """The organisations that the token may see."""
    return {"organisations": list(map(protocol.organisation_json, await call.read(call.organisations)))}


@operation("admin", "POST /api/organisations", status=201)
async def add_organisation(call: Call, given: NewOrganisation) -> OneOrganisation:
    """Add an organisation."""
    _require_unbound(call)
    added = await call.write(lambda jetpack: jetpack.data.organisations.add(given.name, given.context))
    return {"organisation": protocol.organisation_json(added)}


@operation("read", "GET /api/organisations/{id}")
async def get_organisation(call: Call, given: Named) -> OneOrganisation:
    """One organisation."""
    return {"organisation": protocol.organisation_json(await call.read(partial(call.organisation, name=given.id)))}


@operation("admin", "PATCH /api/organisations/{id}", "PATCH /api/organisations")
async def update_organisation(call: Call, given: OrganisationUpdate) -> OneOrganisation:
    """Change an organisation's context or its name."""

    def work(jetpack: Service) -> OneOrganisation:
        found = call.organisation(jetpack, given.id)
        if given.context is not None:
            found = jetpack.data.organisations.update(found.name, given.context)
        if given.name is not None and given.name != found.name:
            _require_unbound(call)
            found = jetpack.data.organisations.rename(found.name, given.name)
        return {"organisation": protocol.organisation_json(found)}

    return await call.write_atomically(work)


@operation("admin", "DELETE /api/organisations/{id}", "DELETE /api/organisations")
async def delete_organisation(call: Call, given: Named) -> Removed:
    """Remove an organisation that has never had a task, with its projects and its tokens."""

    def work(jetpack: Service) -> Removed:
        name = call.organisation(jetpack, given.id).name
        jetpack.data.organisations.remove(name)
        return {"removed": name}

    return await call.write_atomically(work)


def _select_list(found: SelectList) -> SelectListJson:
    return {"id": found.name, "name": found.name, "options": found.options}


@operation("read", "GET /api/select-lists")
async def list_select_lists(call: Call, given: Given) -> AllSelectLists:
    """The select lists."""
    return {"selectLists": list(map(_select_list, await call.read(lambda jetpack: jetpack.data.select_lists.list())))}


@operation("write", "POST /api/select-lists", status=201)
async def add_select_list(call: Call, given: NewSelectList) -> OneSelectList:
    """Add a set of options, one of which a task may have in its `selectValues`."""
    added = await call.write(lambda jetpack: jetpack.data.select_lists.add(given.name, given.options))
    return {"selectList": _select_list(added)}


@operation("read", "GET /api/select-lists/{id}")
async def get_select_list(call: Call, given: Named) -> OneSelectList:
    """One select list."""
    return {"selectList": _select_list(await call.read(lambda jetpack: jetpack.data.select_lists.get(given.id)))}


@operation("write", "PATCH /api/select-lists/{id}")
async def update_select_list(call: Call, given: SelectListUpdate) -> OneSelectList:
    """Replace its options. Tasks keep those that they have."""
    changed = await call.write(lambda jetpack: jetpack.data.select_lists.update(given.id, given.options))
    return {"selectList": _select_list(changed)}


@operation("write", "DELETE /api/select-lists/{id}")
async def delete_select_list(call: Call, given: Named) -> Removed:
    """Remove a select list. Tasks keep their options from it."""
    await call.write(lambda jetpack: jetpack.data.select_lists.remove(given.id))
    return {"removed": given.id}
