"""Files of running text: plain lines, Markdown, HTML and subtitles."""
