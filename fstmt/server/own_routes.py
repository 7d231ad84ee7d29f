"""The routes for what LibreTranslate's API cannot say."""

from typing import Annotated

from fastapi import APIRouter, Form

from fstmt.core.errors import FstmtError
from fstmt.formats.lattice_drawing import draw_svg
from fstmt.fst.sketch import sketch_lattice
from fstmt.server import answers
from fstmt.server.fields import CompleteFields, ExplainFields, RunFields, RunFileFields
from fstmt.server.files import translate_upload
from fstmt.server.routing import make_router
from fstmt.server.service import TheService, measure_work
from fstmt.system.explain.page import SENTENCES_DRAWN
from fstmt.system.explain.sections import list_sections

posts, gets = make_router("fstmt"), APIRouter(tags=["fstmt"])


@gets.get("/health")
async def check_health() -> answers.Health:
    """Answer as long as the server is up, which it is only once its models are loaded."""
    return {"status": "ok"}


@posts.post("/v1/translate")
async def run(fields: RunFields, service: TheService) -> answers.Translations:
    """Translate texts with constraints and a glossary, and find their links, confidences, flags and runners-up."""
    texts = fields.q if isinstance(fields.q, list) else [fields.q]
    version = service.models.choose(fields.source, fields.target, texts).version
    if not version.keeps_line_breaks and any("\n" in text.strip() for text in texts):
        raise FstmtError("this model reads tokenised text, and takes one line at a time")
    if fields.glossary or fields.constraints:
        measure_work(texts, fields.nbest)
        results = await service.long_jobs.run(
            lambda: fields.add_terms(version.system).run(texts, fields.build_options(fields.constraints), threads=1)
        )
    else:
        results = await service.run(version.system, texts, fields.build_options(None))
    return {"results": list(map(answers.describe_result, results))}


@posts.post("/v1/file")
async def run_file(
    fields: Annotated[RunFileFields, Form(media_type="multipart/form-data")], service: TheService
) -> answers.FileTranslation:
    """Translate a document, subtitles, lattices or CTC posteriors. Objects in this form are written as JSON."""
    return await translate_upload(fields, service)


@posts.post("/v1/complete")
async def complete(fields: CompleteFields, service: TheService) -> answers.Completion:
    """Find the best translation that begins with a prefix."""
    system = service.models.choose(fields.source, fields.target, [fields.q]).version.system
    return {"text": await service.long_jobs.run(lambda: fields.add_terms(system).complete(fields.q, fields.prefix))}


@posts.post("/v1/explain")
async def explain(fields: ExplainFields, service: TheService) -> answers.Explained:
    """Say why a sentence is translated as it is, and not as `want`. The drawing shows the closest paths, in SVG."""
    system = service.models.choose(fields.source, fields.target, [fields.q]).version.system

    def describe() -> answers.Explained:
        found = fields.add_terms(system).explain(fields.q, fields.want, constraints=fields.constraints.build())
        sketch = sketch_lattice(found.lattice, SENTENCES_DRAWN)
        sections: list[answers.ExplanationSection] = [
            {"title": title, "notes": notes, "columns": list(columns), "rows": [list(row) for row in rows]}
            for title, notes, columns, rows, _ in list_sections(found)
        ]
        return {"text": found.final, "sections": sections, "drawing": draw_svg(sketch, len(sketch.graph.label))}

    return await service.long_jobs.run(describe)
