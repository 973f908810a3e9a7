"""All the pages of a study's report."""

from collections.abc import Iterator

from screening_assets.report.assay_pages import assay_page
from screening_assets.report.blocks import Fault, Link, Page
from screening_assets.report.concerns import Concern, find_concerns
from screening_assets.report.methods import methods_page
from screening_assets.report.overview import overview_page
from screening_assets.report.plate_pages import PlatePages, plates_page
from screening_assets.report.results import read_results
from screening_assets.report.thumbnails import Thumbnails
from screening_assets.report.treatment_pages import TreatmentPages
from screening_assets.stats.words import counted
from screening_assets.study.folder import StudyFolder


class Contents:
    """Makes the pages one at a time, since a library has thousands. `concerns` is whole once they are all made."""

    def __init__(self, study: StudyFolder) -> None:
        self.study = study
        self.assays = read_results(study)
        self.concerns = find_concerns(study, self.assays)

    def pages(self, *, for_export: bool = False) -> Iterator[Page]:
        """Every page. Those `for_export` have every treatment's images, and no sheets of thumbnails."""
        thumbnails = Thumbnails([] if for_export else self.assays)
        treatments = TreatmentPages(self.assays, capped=not for_export)
        broken: dict[str, Link] = {}
        for page in self._pages(thumbnails, treatments):
            for fault in (block for block in page.blocks if isinstance(block, Fault)):
                broken.setdefault(fault.message, Link(page.title, page.address))
            yield page
        self.concerns += [
            Concern("note", where, f"A figure could not be drawn ({message}).", "The results are not affected.")
            for message, where in broken.items()
        ]
        left_out = [
            *[f"the images of {counted(treatments.without_images, 'treatment')}"] * bool(treatments.without_images),
            *[counted(thumbnails.left_out, "thumbnail")] * bool(thumbnails.left_out),
        ]
        if left_out:
            what = f"To stay small enough to mail, it leaves out {' and '.join(left_out)}. Hits came first."
            self.concerns.append(Concern("note", "This file", what))
        yield plates_page(self.assays, self.concerns)

    def _pages(self, thumbnails: Thumbnails, treatments: TreatmentPages) -> Iterator[Page]:
        yield overview_page(self.assays)
        yield from treatments
        for results in self.assays:
            yield assay_page(results)
            yield from PlatePages(results, self.concerns, thumbnails)
        yield methods_page(self.study, self.assays)
