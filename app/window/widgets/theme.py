"""Defines colours and styles, light or dark as the system is."""

from dataclasses import asdict, dataclass

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QPalette
from PySide6.QtWidgets import QApplication


@dataclass(frozen=True)
class Colours:
    page: str
    panel: str
    sunken: str
    border: str
    text: str
    muted: str
    accent: str
    on_accent: str
    accent_tint: str
    good: str
    good_tint: str
    warning: str
    warning_tint: str
    bad: str
    bad_tint: str
    series: tuple[str, ...]


LIGHT = Colours(
    page="#f5f6f8",
    panel="#ffffff",
    sunken="#eceef2",
    border="#d5d9e0",
    text="#1c2330",
    muted="#5d6677",
    accent="#2260d6",
    on_accent="#ffffff",
    accent_tint="#e1ebfc",
    good="#17753c",
    good_tint="#def3e5",
    warning="#8a5a00",
    warning_tint="#fcf0d4",
    bad="#bf2630",
    bad_tint="#fce5e6",
    series=("#2260d6", "#d9730d", "#17853f", "#c23b8e", "#7a52cc", "#0b8a99", "#8c6d1f", "#c62f37"),
)
DARK = Colours(
    page="#15181e",
    panel="#1e222a",
    sunken="#101318",
    border="#353b47",
    text="#e3e7ee",
    muted="#9aa4b5",
    accent="#6ea3ff",
    on_accent="#0d1626",
    accent_tint="#1e2f4d",
    good="#63cf8b",
    good_tint="#173324",
    warning="#e9b755",
    warning_tint="#392e14",
    bad="#ff858b",
    bad_tint="#432024",
    series=("#6ea3ff", "#ffa552", "#63cf8b", "#f585c8", "#b495ff", "#52cfdd", "#d8c06a", "#ff858b"),
)

_STYLE = """
QLabel[variant=title] {{ font-size: 15pt; font-weight: 600; }}
QLabel[variant=heading] {{ font-size: 11.5pt; font-weight: 600; }}
QLabel[variant=strong] {{ font-weight: 600; }}
QLabel[variant=muted] {{ color: {muted}; }}
QLabel[variant=caption] {{ padding: 8px 0 4px 0; qproperty-indent: 0; }}
QLabel[changed=true] {{ color: {accent}; font-weight: 600; }}
QLabel[note=bad] {{ color: {bad}; }}
QLabel[note=warning] {{ color: {warning}; }}
QLabel[note=neutral] {{ color: {muted}; }}
QLabel[variant=badge] {{ border-radius: 4px; padding: 2px 7px; font-size: 8.5pt;
    font-weight: 600; }}
QFrame[variant=notice] {{ border-radius: 6px; }}
*[tone=neutral] {{ color: {muted}; background: {sunken}; }}
*[tone=accent] {{ color: {accent}; background: {accent_tint}; }}
*[tone=good] {{ color: {good}; background: {good_tint}; }}
*[tone=warning] {{ color: {warning}; background: {warning_tint}; }}
*[tone=bad] {{ color: {bad}; background: {bad_tint}; }}
QFrame[variant=card] {{ background: {panel}; border: 1px solid {border}; border-radius: 8px; }}
QFrame[variant=plots] {{ background: {panel}; }}
QFrame[variant=inset] {{ background: {page}; border: 1px solid {border}; border-radius: 6px; }}
QFrame[variant=sidebar] {{ background: {sunken}; border-right: 1px solid {border}; }}
QPushButton {{
    background: {panel}; border: 1px solid {border}; border-radius: 6px; padding: 6px 12px;
}}
QPushButton:hover, QPushButton:checked {{ background: {accent_tint}; }}
QPushButton::menu-indicator {{ subcontrol-position: right center; right: 3px; }}
QPushButton:focus {{ border-color: {accent}; }}
QPushButton[variant=primary] {{
    background: {accent}; border-color: {accent}; color: {on_accent}; font-weight: 600;
}}
QPushButton[variant=primary]:focus, QPushButton[variant=primary]:hover {{ border-color: {text}; }}
QPushButton:disabled {{ background: {sunken}; border-color: {border}; color: {muted}; }}
QPushButton[variant=link], QPushButton[variant=page] {{
    background: transparent; border-color: transparent; text-align: left;
}}
QPushButton[variant=link] {{ color: {accent}; padding: 1px 3px; }}
QPushButton[variant=page] {{ padding: 6px 10px; font-weight: 600; }}
QPushButton[variant=page]:checked {{ background: {accent_tint}; color: {accent}; }}
QPushButton[variant=link]:focus, QPushButton[variant=page]:focus {{ border-color: {accent}; }}
QLineEdit, QComboBox, QPlainTextEdit {{
    background: {panel}; border: 1px solid {border}; border-radius: 5px; padding: 4px;
}}
QLineEdit:focus, QComboBox:focus, QPlainTextEdit:focus {{ border-color: {accent}; }}
QLineEdit:disabled {{ background: {sunken}; color: {muted}; }}
QLineEdit[note=bad], QComboBox[note=bad] {{ border-color: {bad}; }}
QLineEdit[note=warning], QComboBox[note=warning] {{ border-color: {warning}; }}
QLineEdit, QComboBox {{ min-height: 20px; }}
QCheckBox::indicator:unchecked {{
    background: {panel}; border: 1px solid {muted}; border-radius: 2px; width: 12px; height: 12px;
}}
QCheckBox::indicator:unchecked:focus {{ background: {accent_tint}; border-color: {accent}; }}
QComboBox::drop-down {{ border: none; width: 24px; }}
QComboBox QLineEdit {{ border: none; padding: 0; }}
QTreeView {{ background: transparent; border: none; }}
QTreeView::item {{ padding: 4px 0; }}
Table::item {{ padding: 4px 6px; }}
Table::item:selected {{ background: {accent_tint}; }}
QHeaderView {{ background: transparent; }}
QHeaderView::section {{
    background: transparent; color: {muted}; padding: 4px 9px;
    border: none; border-bottom: 1px solid {border};
}}
QSlider::groove {{ height: 4px; background: {border}; border-radius: 2px; }}
QSlider::handle {{ width: 12px; margin: -4px 0; border-radius: 6px; background: {muted}; }}
QSlider::handle:focus {{ background: {accent}; }}
QScrollArea {{ border: none; }}
QScrollArea:focus {{ border: 1px solid {accent}; }}
QAbstractScrollArea::corner {{ background: transparent; border: none; }}
QTabWidget::pane {{ border: none; border-top: 1px solid {border}; }}
QTabBar::tab {{ padding: 8px 14px; color: {muted}; border-bottom: 2px solid transparent; }}
QTabBar::tab:selected {{ color: {accent}; border-bottom-color: {accent}; }}
QTabBar::tab:focus {{ background: {accent_tint}; }}
QSplitter::handle {{ background: transparent; }}
QScrollBar {{ background: transparent; }}
QScrollBar:vertical {{ width: 11px; }}
QScrollBar:horizontal {{ height: 11px; }}
QScrollBar::handle {{
    background: {border}; border-radius: 3px; margin: 2px; min-height: 28px; min-width: 7px;
}}
QScrollBar::handle:horizontal {{ min-height: 7px; min-width: 28px; }}
QScrollBar::handle:hover {{ background: {muted}; }}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
"""


def colours() -> Colours:
    return DARK if QApplication.palette().window().color().lightness() < 128 else LIGHT


def monospace() -> QFont:
    font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    font.setPointSizeF(QApplication.font().pointSizeF() - 0.5)
    return font


def follow_system_theme(application: QApplication) -> None:
    def follow(scheme: Qt.ColorScheme) -> None:
        apply_theme(application, DARK if scheme == Qt.ColorScheme.Dark else LIGHT)

    application.setStyle("Fusion")
    follow(application.styleHints().colorScheme())
    application.styleHints().colorSchemeChanged.connect(follow)


def apply_theme(application: QApplication, chosen: Colours) -> None:
    variant = QPalette.ColorRole
    palette = QPalette(QColor(chosen.panel), QColor(chosen.page))
    for colour, roles in (
        (
            chosen.text,
            (variant.WindowText, variant.Text, variant.ButtonText, variant.HighlightedText),
        ),
        (chosen.text, (variant.ToolTipText,)),
        (chosen.panel, (variant.Base, variant.ToolTipBase)),
        (chosen.muted, (variant.PlaceholderText,)),
        (chosen.accent, (variant.Link, variant.Accent)),
    ):
        for item in roles:
            palette.setColor(item, QColor(colour))
    selection = QColor(chosen.accent)
    selection.setAlpha(70)
    palette.setColor(variant.Highlight, selection)
    application.setPalette(palette)
    application.setStyleSheet(_STYLE.format(**asdict(chosen)))
